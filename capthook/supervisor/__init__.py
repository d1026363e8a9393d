"""The long-lived process: socket, sessions, worker pool, merge, store and process sampler."""
