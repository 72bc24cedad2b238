"""Methods that take gradient steps: one loop, and a short recipe for each method."""
