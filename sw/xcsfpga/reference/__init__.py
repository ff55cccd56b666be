"""The bit-exact reference of docs/algorithm.md, compiled by Numba. It is also the `cpu` device."""
