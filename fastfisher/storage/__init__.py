"""Models on disk, without pickle. docs/storage.md defines the format."""
