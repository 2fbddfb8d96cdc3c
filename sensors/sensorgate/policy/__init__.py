"""Reading `sensorgate.toml` into typed values. No I/O."""
