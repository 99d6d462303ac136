"""Makes and renews what the services of the Compose stack prove themselves with."""
