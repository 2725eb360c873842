-- The image gives the account all rights on its own schema. This lets it see the constraints of every schema.
GRANT PROCESS ON *.* TO rowferry;
-- The dashboard's users and sessions, on the archive's server.
GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON rowferry_accounts_archive.* TO rowferry;
