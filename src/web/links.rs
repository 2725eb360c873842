//! Builds URLs that contain user-supplied text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

pub fn encoded(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

pub fn job(name: &str) -> String {
    format!("/jobs/{}", encoded(name))
}

pub fn sign_in(next: &str) -> String {
    if next == "/" { "/login".to_owned() } else { format!("/login?next={}", encoded(next)) }
}

/// Returns `path` if it is on this site, and `/` otherwise. Browsers read `//` and `/\` as the start of a host name.
pub fn local(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_target_cannot_be_on_another_site() {
        assert_eq!(local("/runs?state=failed"), "/runs?state=failed");
        for path in ["//example.com", "/\\example.com", "https://example.com", "/\t/example.com", ""] {
            assert_eq!(local(path), "/");
        }
    }
}
