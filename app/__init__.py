"""The service: `core` behind HTTP, with stored models, data sets and jobs."""
