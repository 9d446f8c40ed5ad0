signers: []
