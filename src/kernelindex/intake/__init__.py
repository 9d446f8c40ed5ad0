"""What people bring, to manifests."""
