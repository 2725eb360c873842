//! The pages on which admins manage users.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, User};
use crate::store::accounts::Credential;
use crate::web::{App, Authentication, PageContext, Problem, Route, filters, links, reply};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/users", Role::Admin, list),
        Route::post("/users", Role::Admin, add),
        Route::get("/users/{name}", Role::Admin, show),
        Route::post("/users/{name}/access", Role::Admin, set_access),
        Route::post("/users/{name}/password", Role::Admin, set_password),
        Route::post("/users/{name}/credentials/{id}/revoke", Role::Admin, revoke),
    ]
}

#[derive(Template, WebTemplate)]
#[template(path = "account/users.html")]
struct UsersPage {
    context: PageContext,
    users: Vec<User>,
}

async fn list(app: Data<App>, context: PageContext) -> Result<UsersPage, Problem> {
    Ok(UsersPage { context, users: app.store.users().list().await? })
}

#[derive(Deserialize)]
struct NewUser {
    name: String,
    role: Role,
    password: String,
}

async fn add(app: Data<App>, auth: Authentication, form: Form<NewUser>) -> Result<HttpResponse, Problem> {
    let user = app.accounts.add_user(&auth.actor(), form.name.trim(), form.role, Some(&form.password)).await?;
    Ok(reply::redirect_with_notice("/users", &format!("Added {} as {}.", user.name, user.role)))
}

#[derive(Template, WebTemplate)]
#[template(path = "account/user.html")]
struct UserPage {
    context: PageContext,
    user: User,
    credentials: Vec<Credential>,
}

async fn show(app: Data<App>, context: PageContext, name: Path<String>) -> Result<UserPage, Problem> {
    let user = app.accounts.user(&name).await?;
    Ok(UserPage { context, credentials: app.store.credentials().list(Some(user.id)).await?, user })
}

#[derive(Deserialize)]
struct NewAccess {
    role: Role,
    #[serde(default)]
    disabled: bool,
}

async fn set_access(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    form: Form<NewAccess>,
) -> Result<HttpResponse, Problem> {
    let user = app.accounts.user(&name).await?;
    if form.role != user.role {
        app.accounts.set_role(&auth.actor(), &name, form.role).await?;
    }
    if form.disabled != user.disabled {
        app.accounts.set_disabled(&auth.actor(), &name, form.disabled).await?;
    }
    Ok(back_to(&user.name, "Access has been saved."))
}

#[derive(Deserialize)]
struct NewPassword {
    password: String,
}

async fn set_password(
    app: Data<App>,
    auth: Authentication,
    name: Path<String>,
    form: Form<NewPassword>,
) -> Result<HttpResponse, Problem> {
    app.accounts.set_password(&auth.actor(), &name, &form.password).await?;
    Ok(back_to(&name, "The password has been set."))
}

async fn revoke(app: Data<App>, auth: Authentication, path: Path<(String, i64)>) -> Result<HttpResponse, Problem> {
    let owner = app.accounts.user(&path.0).await?;
    app.accounts.revoke(&auth.actor(), path.1, Some(&owner)).await?;
    Ok(back_to(&owner.name, "The session or token has been revoked."))
}

fn back_to(name: &str, notice: &str) -> HttpResponse {
    reply::redirect_with_notice(&format!("/users/{}", links::encoded(name)), notice)
}
