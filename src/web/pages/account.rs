//! The visitor's own password, sessions and tokens.

use actix_web::web::{Data, Form, Path};
use actix_web::{HttpRequest, HttpResponse};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use super::sign_in;
use crate::accounts::Role;
use crate::store::credentials::Credential;
use crate::web::{App, Frame, Problem, Route, Visitor, client, filters, input, reply};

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
    frame: Frame,
    credentials: Vec<Credential>,
}

async fn show(app: Data<App>, frame: Frame) -> Result<AccountPage, Problem> {
    Ok(AccountPage { credentials: app.store.credentials(Some(frame.visitor.user.id)).await?, frame })
}

#[derive(Deserialize)]
struct PasswordChange {
    current: String,
    password: String,
}

async fn change_password(
    app: Data<App>,
    request: HttpRequest,
    visitor: Visitor,
    form: Form<PasswordChange>,
) -> Result<HttpResponse, Problem> {
    let user = app.accounts.check_password(&visitor.user.name, &form.current, &client::address(&request)).await?;
    app.accounts.set_password(&visitor.actor(), &user.name, &form.password).await?;
    sign_in::enter(&request, &user, reply::go_to_saying("/account", "Your password has been changed.")).await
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

async fn add_token(app: Data<App>, visitor: Visitor, form: Form<NewToken>) -> Result<TokenReply, Problem> {
    let token = app.accounts.add_token(&visitor.actor(), &visitor.user.name, form.label.trim(), form.days).await?;
    Ok(TokenReply { token: token.expose().to_owned() })
}

async fn revoke(app: Data<App>, visitor: Visitor, id: Path<i64>) -> Result<HttpResponse, Problem> {
    app.accounts.revoke(&visitor.actor(), *id, Some(&visitor.user)).await?;
    Ok(reply::go_to_saying("/account", "It has been revoked."))
}
