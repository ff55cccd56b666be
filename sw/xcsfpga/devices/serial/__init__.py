"""The serial link to a board: the port, frames, requests and recovery."""
