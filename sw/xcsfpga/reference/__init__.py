"""The bit-exact model of docs/algorithm.md, compiled by Numba. It is also the `cpu` device."""
