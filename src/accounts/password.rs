use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use super::{Error, Result};

pub const SHORTEST_PASSWORD: usize = 8;
const LONGEST_PASSWORD: usize = 1024;

/// A hash takes 19 MB and a core, and anyone who can reach the sign-in page can ask for one.
static HASHING: Semaphore = Semaphore::const_new(1);

/// The Argon2id hash of a new password.
pub async fn hash(password: &str) -> Result<String> {
    let length = password.chars().count();
    if !(SHORTEST_PASSWORD..=LONGEST_PASSWORD).contains(&length) {
        return Err(Error::Invalid(format!(
            "the password has {length} characters: give one with {SHORTEST_PASSWORD} to {LONGEST_PASSWORD}"
        )));
    }
    let password = password.to_owned();
    Ok(in_turn(move || salted_hash(&password)).await)
}

/// Takes as long without a hash as with one, so that the time does not tell which names exist.
pub async fn verify(password: &str, hash: Option<String>) -> bool {
    let password = password.to_owned();
    in_turn(move || match hash.as_deref().map(PasswordHash::new) {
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

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = HASHING.acquire().await;
    let work = move || {
        let _turn = turn;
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
