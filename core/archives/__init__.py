"""Models as JSON and arrays, which are safe to open whoever wrote them."""
