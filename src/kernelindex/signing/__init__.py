"""Statements, signatures and signers. All cryptography is ssh-keygen's."""
