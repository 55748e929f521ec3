"""The benchmarks. README.md describes them."""
