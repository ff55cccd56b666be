"""What every unit is made of: ports, pipelines, buffers, memories and arithmetic."""
