use super::serve::{self, serve};
use super::{Globals, Outcome, print};
use crate::demo::{Program, Shop, propose_purge};

/// Try Rowferry on a sample shop, with throwaway database servers
///
/// It starts two servers from the mariadbd or mysqld on PATH, and removes them when it ends. It reads no config file.
#[derive(clap::Args)]
pub struct Args {
    /// Where to serve the dashboard. Whoever can reach it is signed in
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub async fn run(args: Args, globals: &Globals) -> Outcome {
    let program = Program::on_path()?;
    print(format_args!("Starting two throwaway {} servers, and filling a shop", program.flavor))?;
    // A signal that comes before the handlers ends the process, and the servers' guards clean up.
    let shop = Shop::open(&program).await?;
    let config = Globals { config: shop.config_path.clone(), ..globals.clone() }.watch()?;
    propose_purge(&config.current()).await?;
    print(format_args!("From a terminal: rowferry archive -c {} -j old_orders", shop.config_path.display()))?;
    print("Ctrl-C ends the demo and removes its data")?;
    let args = serve::Args { listen: Some(args.listen), is_demo: true, ..serve::Args::default() };
    serve(globals, config, args).await
}
