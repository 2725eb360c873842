-- The image gives the account all rights on its own schema. This lets it see the constraints of every schema.
GRANT PROCESS ON *.* TO rowferry;
