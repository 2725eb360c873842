/// Declares the response type for a `store::Page`, with its entries in a field of the given name.
macro_rules! listing {
    ($name:ident, $field:ident: $entry:ty) => {
        #[derive(serde::Serialize, schemars::JsonSchema)]
        struct $name {
            /// Newest first.
            $field: Vec<$entry>,
            /// Send this as `before` to get the next page. Null on the last page.
            next: Option<i64>,
        }

        impl $name {
            fn of(page: crate::store::Page<$entry>) -> actix_web::web::Json<Self> {
                actix_web::web::Json(Self { $field: page.items, next: page.next })
            }
        }
    };
}
pub(super) use listing;
