use super::serve::{self, serve};
use super::{Globals, Outcome, print};
use crate::demo::{Program, Shop, propose_purge};

/// Try Rowferry on a sample shop database, using temporary database servers
///
/// The demo starts two servers with the mariadbd or mysqld on PATH, and removes them when it exits. It does not read a
/// config file.
#[derive(clap::Args)]
pub struct Args {
    /// The address of the dashboard. Anyone who can reach it is signed in without a password
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let program = Program::on_path()?;
    print(format_args!("Starting two temporary {} servers and loading the sample shop", program.flavor))?;
    // No signal handler is installed yet, so a signal ends the process. Each server's guard process then cleans up.
    let shop = Shop::open(&program).await?;
    let config = Globals { config: shop.config_path.clone(), ..globals.clone() }.watch()?;
    propose_purge(&config.current()).await?;
    print(format_args!(
        "To run a job from a terminal: rowferry archive -c {} -j old_orders",
        shop.config_path.display()
    ))?;
    print("Press Ctrl-C to stop the demo and remove its data")?;
    let args = serve::Args { listen: Some(args.listen), is_demo: true, ..serve::Args::default() };
    serve(globals, config, args).await
}
