//! The signed-in user's own password, sessions and tokens.

use actix_web::web::{Data, Form, Path};
use actix_web::{HttpRequest, HttpResponse};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use super::sign_in;
use crate::accounts::Role;
use crate::store::accounts::Credential;
use crate::web::{App, Authentication, PageContext, Problem, Route, client, filters, input, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/account", Role::Viewer, show),
        Route::post("/account/password", Role::Viewer, change_password),
        Route::post("/account/tokens", Role::Viewer, add_token),
        Route::post("/account/credentials/{id}/revoke", Role::Viewer, revoke),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "account/own.html")]
struct AccountPage {
    context: PageContext,
    credentials: Vec<Credential>,
}

async fn show(app: Data<App>, context: PageContext) -> Result<AccountPage, Problem> {
    Ok(AccountPage { credentials: app.store.credentials().list(Some(context.auth.user.id)).await?, context })
}

#[derive(Deserialize)]
struct PasswordChange {
    current: String,
    password: String,
}

async fn change_password(
    app: Data<App>,
    request: HttpRequest,
    auth: Authentication,
    form: Form<PasswordChange>,
) -> Result<HttpResponse, Problem> {
    let user = app.accounts.check_password(&auth.user.name, &form.current, &client::address(&request)).await?;
    app.accounts.set_password(&auth.actor(), &user.name, &form.password).await?;
    sign_in::start_session(&request, &user, reply::redirect_with_notice("/account", "Your password has been changed."))
        .await
}

#[derive(Deserialize)]
struct NewToken {
    label: String,
    #[serde(default, deserialize_with = "input::optional")]
    days: Option<u32>,
}

#[derive(Template, WebTemplate)]
#[template(path = "account/_token.html")]
struct TokenReply {
    token: String,
}

async fn add_token(app: Data<App>, auth: Authentication, form: Form<NewToken>) -> Result<TokenReply, Problem> {
    let token = app.accounts.add_token(&auth.actor(), &auth.user.name, form.label.trim(), form.days).await?;
    Ok(TokenReply { token: token.expose().to_owned() })
}

async fn revoke(app: Data<App>, auth: Authentication, id: Path<i64>) -> Result<HttpResponse, Problem> {
    app.accounts.revoke(&auth.actor(), *id, Some(&auth.user)).await?;
    Ok(reply::redirect_with_notice("/account", "The session or token has been revoked."))
}
