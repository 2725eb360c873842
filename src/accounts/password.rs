use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use super::error::{Error, Result};

pub const MIN_PASSWORD_LENGTH: usize = 8;
const MAX_PASSWORD_LENGTH: usize = 1024;

/// Allows one hash at a time. Each takes 19 MB and a CPU core, and anyone who can reach the sign-in page can trigger
/// one.
static HASHING_PERMIT: Semaphore = Semaphore::const_new(1);

/// The Argon2id hash of a new password.
pub async fn hash(password: &str) -> Result<String> {
    let length = password.chars().count();
    if !(MIN_PASSWORD_LENGTH..=MAX_PASSWORD_LENGTH).contains(&length) {
        return Err(Error::Invalid(format!(
            "the password has {length} characters: it must have between {MIN_PASSWORD_LENGTH} and {MAX_PASSWORD_LENGTH}"
        )));
    }
    let password = password.to_owned();
    Ok(one_at_a_time(move || salted_hash(&password)).await)
}

/// Takes the same time with or without a hash, so that timing does not reveal which user names exist.
pub async fn verify(password: &str, hash: Option<String>) -> bool {
    let password = password.to_owned();
    one_at_a_time(move || match hash.as_deref().map(PasswordHash::new) {
        Some(Ok(hash)) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        _ => {
            std::hint::black_box(salted_hash(&password));
            false
        }
    })
    .await
}

fn salted_hash(password: &str) -> String {
    let salt = SaltString::encode_b64(&rand::random::<[u8; 16]>()).expect("16 bytes make a salt");
    Argon2::default().hash_password(password.as_bytes(), &salt).expect("the default parameters are valid").to_string()
}

async fn one_at_a_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let permit = HASHING_PERMIT.acquire().await;
    let work = move || {
        let _permit = permit;
        work()
    };
    tokio::task::spawn_blocking(work).await.expect("hashing does not panic")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_same_password_matches_its_hash() {
        let hashed = hash("correct horse").await.unwrap();
        assert!(hashed.starts_with("$argon2id$"));
        assert!(verify("correct horse", Some(hashed.clone())).await);
        assert!(!verify("correct horse ", Some(hashed)).await);
        assert!(!verify("", None).await);
    }
}
