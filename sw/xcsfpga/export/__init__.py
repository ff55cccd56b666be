"""Source files for other people's firmware and designs."""
