//! What admins do to other users.

use actix_web::HttpResponse;
use actix_web::web::{Data, Form, Path};
use askama::Template;
use askama_web::WebTemplate;
use serde::Deserialize;

use crate::accounts::{Role, User};
use crate::store::credentials::Credential;
use crate::web::{App, Frame, Problem, Route, Visitor, filters, links, reply};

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
    frame: Frame,
    users: Vec<User>,
}

async fn list(app: Data<App>, frame: Frame) -> Result<UsersPage, Problem> {
    Ok(UsersPage { frame, users: app.store.users().await? })
}

#[derive(Deserialize)]
struct NewUser {
    name: String,
    role: Role,
    password: String,
}

async fn add(app: Data<App>, visitor: Visitor, form: Form<NewUser>) -> Result<HttpResponse, Problem> {
    let user = app.accounts.add_user(&visitor.actor(), form.name.trim(), form.role, Some(&form.password)).await?;
    Ok(reply::go_to_saying("/users", &format!("Added {} as {}.", user.name, user.role)))
}

#[derive(Template, WebTemplate)]
#[template(path = "account/user.html")]
struct UserPage {
    frame: Frame,
    user: User,
    credentials: Vec<Credential>,
}

async fn show(app: Data<App>, frame: Frame, name: Path<String>) -> Result<UserPage, Problem> {
    let user = app.accounts.user(&name).await?;
    Ok(UserPage { frame, credentials: app.store.credentials(Some(user.id)).await?, user })
}

#[derive(Deserialize)]
struct NewAccess {
    role: Role,
    #[serde(default)]
    disabled: bool,
}

async fn set_access(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    form: Form<NewAccess>,
) -> Result<HttpResponse, Problem> {
    let user = app.accounts.user(&name).await?;
    if form.role != user.role {
        app.accounts.set_role(&visitor.actor(), &name, form.role).await?;
    }
    if form.disabled != user.disabled {
        app.accounts.set_disabled(&visitor.actor(), &name, form.disabled).await?;
    }
    Ok(back_to(&user.name, "Access has been saved."))
}

#[derive(Deserialize)]
struct NewPassword {
    password: String,
}

async fn set_password(
    app: Data<App>,
    visitor: Visitor,
    name: Path<String>,
    form: Form<NewPassword>,
) -> Result<HttpResponse, Problem> {
    app.accounts.set_password(&visitor.actor(), &name, &form.password).await?;
    Ok(back_to(&name, "The password has been set."))
}

async fn revoke(app: Data<App>, visitor: Visitor, path: Path<(String, i64)>) -> Result<HttpResponse, Problem> {
    let owner = app.accounts.user(&path.0).await?;
    app.accounts.revoke(&visitor.actor(), path.1, Some(&owner)).await?;
    Ok(back_to(&owner.name, "It has been revoked."))
}

fn back_to(name: &str, notice: &str) -> HttpResponse {
    reply::go_to_saying(&format!("/users/{}", links::encoded(name)), notice)
}
