"""The `fastfisher` command."""
