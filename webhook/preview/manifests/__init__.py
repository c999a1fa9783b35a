"""What podfit would do to manifests that have not been applied yet."""
