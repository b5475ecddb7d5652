//! Tests of the pure renderers.
