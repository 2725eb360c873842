//! Users, their sessions and tokens, and failed attempts to sign in.

mod credentials;
mod schema;
mod sign_ins;
mod users;

pub use credentials::{Credential, CredentialKind, CredentialOwner};
pub use sign_ins::Attempts;
pub use users::{Role, User};
