//! Signing in and out, creating the first admin, and switching accounts in the demo.

use actix_web::web::{Data, Form, Query};
use actix_web::{HttpRequest, HttpResponse};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, User};
use crate::web::{Access, App, Authentication, Problem, Route, client, filters, links, reply, session_cookie};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/login", Access::Open, sign_in_page),
        Route::post("/login", Access::Open, sign_in),
        Route::get("/setup", Access::Open, setup_page),
        Route::post("/setup", Access::Open, set_up),
        Route::post("/logout", Role::Viewer, sign_out),
        Route::post("/demo/account", Role::Viewer, switch_account),
    ]
}

#[derive(Template, WebTemplate, Deserialize)]
#[template(path = "account/sign_in.html")]
struct SignInPage {
    #[serde(default)]
    next: String,
}

async fn sign_in_page(page: Query<SignInPage>) -> SignInPage {
    page.into_inner()
}

#[derive(Deserialize)]
struct SignIn {
    name: String,
    password: String,
    #[serde(default)]
    next: String,
}

async fn sign_in(app: Data<App>, request: HttpRequest, form: Form<SignIn>) -> Result<HttpResponse, Problem> {
    let user = app.accounts.check_password(form.name.trim(), &form.password, &client::address(&request)).await?;
    start_session(&request, &user, reply::redirect(links::local(&form.next))).await
}

#[derive(Template, WebTemplate, Deserialize)]
#[template(path = "account/setup.html")]
struct SetupPage {
    #[serde(default)]
    token: String,
}

async fn setup_page(app: Data<App>, page: Query<SetupPage>) -> Result<SetupPage, Problem> {
    app.accounts.check_setup_link(&page.token).await?;
    Ok(page.into_inner())
}

#[derive(Deserialize)]
struct Setup {
    token: String,
    name: String,
    password: String,
}

async fn set_up(app: Data<App>, request: HttpRequest, form: Form<Setup>) -> Result<HttpResponse, Problem> {
    let admin = app.accounts.add_first_admin(&form.token, form.name.trim(), &form.password).await?;
    start_session(&request, &admin, reply::redirect("/")).await
}

async fn sign_out(app: Data<App>, request: HttpRequest, auth: Authentication) -> actix_web::Result<HttpResponse> {
    app.accounts.revoke(&auth.actor(), auth.credential_id, Some(&auth.user)).await.map_err(Problem::from)?;
    let mut response = reply::redirect("/login");
    response.add_cookie(&session_cookie::removal(&request))?;
    Ok(response)
}

#[derive(Deserialize)]
struct SwitchAccountForm {
    role: Role,
    next: String,
}

async fn switch_account(
    app: Data<App>,
    request: HttpRequest,
    auth: Authentication,
    form: Form<SwitchAccountForm>,
) -> Result<HttpResponse, Problem> {
    if !app.is_demo {
        return Err(Problem::not_found("switching between accounts is possible only in the demo"));
    }
    let user = app.accounts.user(&form.role.to_string()).await?;
    app.store.credentials().remove(auth.credential_id).await?;
    start_session(&request, &user, reply::redirect(links::local(&form.next))).await
}

/// Starts a session, and adds its cookie to the response.
pub async fn start_session(
    request: &HttpRequest,
    user: &User,
    mut response: HttpResponse,
) -> Result<HttpResponse, Problem> {
    let secret = App::of(request).accounts.start_session(user, &client::address(request)).await?;
    response.add_cookie(&session_cookie::cookie(request, &secret)).expect("a secret is hex");
    Ok(response)
}
