"""Methods that learn by refitting. Each takes a `Problem` and returns a `Head`."""
