"""Rule sets from other learners, tuned by a GA."""
