"""HTTP: routes, schemas, access and problem documents."""
