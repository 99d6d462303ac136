"""Bearer tokens: from a file, of ServiceAccounts, and from an OpenID provider."""
