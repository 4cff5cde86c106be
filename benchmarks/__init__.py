"""Times fitserve beside its peers. Run it with `make bench`."""
