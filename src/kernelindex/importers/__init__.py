"""Other tools' results, to manifests. An importer writes nothing."""
