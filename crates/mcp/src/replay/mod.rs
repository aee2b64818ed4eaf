//! Making held calls.

mod find;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dryrun_clients::host::servers::Connection;
use dryrun_engine::{ClientArguments, Environment, Session};
use dryrun_plan::apply::{CallError, ToolCall, Tools};
use dryrun_plan::tree::Disk;
use dryrun_plan::{Fingerprint, McpTool, Plan, Project};
use serde_json::Value;

use crate::connection;
use find::Found;

/// Long enough for `npx` to fetch a server first.
const START_TIME: Duration = Duration::from_secs(120);

/// The MCP servers of one apply.
///
/// A server is looked up and started when the apply is prepared, so no action of the plan has a
/// say in what is started. Dropping this ends them all. It blocks, and must not be used on a
/// thread of an async runtime.
pub struct Servers<'a> {
    project: &'a Project,
    environment: Environment,
    arguments: ClientArguments,
    plan: Option<&'a Plan>,
    servers: RefCell<Vec<Server>>,
    routes: RefCell<Vec<Route>>,
}

struct Server {
    found: Found,
    /// A failure is kept too, so that a hundred calls do not wait for it a hundred times.
    connection: Result<Box<dyn Connection>, String>,
}

/// Where the calls to one held tool go.
struct Route {
    held: McpTool,
    /// An index into `servers`.
    server: usize,
    tool: String,
}

impl<'a> Servers<'a> {
    /// The servers that the clients have in `project`. Nothing is read or started yet.
    pub fn new(project: &'a Project, environment: Environment) -> Self {
        let (arguments, servers, routes) = Default::default();
        Self { project, environment, arguments, plan: None, servers, routes }
    }

    /// Starts nothing from a settings file that an earlier apply of `plan` has written.
    #[must_use]
    pub fn for_plan(self, plan: &'a Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// Also has the servers that a client gets from this command line.
    #[must_use]
    pub fn with_arguments(self, words: Vec<String>) -> Self {
        Self { arguments: ClientArguments::Given(words), ..self }
    }

    /// The name of each server that is ready, with the file that it was found in, unless its client
    /// has it from elsewhere.
    pub fn ready(&self) -> Vec<(String, Option<PathBuf>)> {
        let servers = self.servers.borrow();
        let ready = servers.iter().filter(|server| server.connection.is_ok()).map(|it| &it.found);
        ready.map(|it| (it.server.clone(), it.setting.as_ref().map(|it| it.file.clone()))).collect()
    }

    /// Why a call to `held` cannot be made, as far as that shows without starting any server.
    pub fn obstacle(&self, held: &McpTool) -> Option<String> {
        self.find(held).err()
    }

    fn find(&self, held: &McpTool) -> Result<Found, String> {
        let found = find::find(held, self.project, &self.session()).map_err(|it| it.to_string())?;
        match found.setting.as_ref().filter(|it| self.is_written_by_plan(&it.file)) {
            Some(it) => Err(format!("this plan itself wrote its server's {}", it.file.display())),
            None => Ok(found),
        }
    }

    fn route(&self, held: &McpTool) -> Result<Route, String> {
        let found = self.find(held)?;
        let server = self.start(&found);
        let servers = self.servers.borrow();
        let connection = (servers[server].connection.as_ref())
            .map_err(|why| format!("cannot reach the server `{}`: {why}", found.server))?;
        let tool = found.tool_in(connection.listing(), held).map_err(|it| it.to_string())?;
        Ok(Route { held: held.clone(), server, tool })
    }

    /// The index of the server, which is started unless it was before.
    fn start(&self, found: &Found) -> usize {
        let mut servers = self.servers.borrow_mut();
        servers.iter().position(|server| server.found.is_same_server(found)).unwrap_or_else(|| {
            let Found { server, setting, client, .. } = found;
            let connection =
                connection::open(*client, server, setting.as_ref(), &self.session(), START_TIME);
            servers.push(Server { found: found.clone(), connection });
            servers.len() - 1
        })
    }

    fn session(&self) -> Session<'_> {
        let Self { project, environment, arguments, .. } = self;
        Session { root: &project.root, environment, arguments }
    }

    fn is_written_by_plan(&self, file: &Path) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        let actions = self.plan.iter().flat_map(|plan| &plan.actions);
        actions.flat_map(|action| action.change.effects()).any(|effect| {
            effect.target.under(&self.project.root) == file
                && !effect.after.same_content(effect.before)
                && Fingerprint::take(&Disk, &file).is_ok_and(|now| now.same_content(effect.after))
        })
    }

    /// Starts the server of `tool`, or says why a call to it cannot be made.
    pub fn prepare_call(&self, tool: &McpTool, input: &Value) -> Result<(), String> {
        if !input.is_object() && !input.is_null() {
            return Err("its arguments are not an object".into());
        }
        if !self.routes.borrow().iter().any(|route| route.held == *tool) {
            let route = self.route(tool)?;
            self.routes.borrow_mut().push(route);
        }
        Ok(())
    }

    /// Makes a prepared call, and returns the text of its result.
    pub fn make_call(&self, tool: &McpTool, input: &Value) -> Result<String, CallError> {
        let (routes, mut servers) = (self.routes.borrow(), self.servers.borrow_mut());
        let route = routes.iter().find(|route| route.held == *tool);
        let route = route.ok_or_else(|| CallError::Failed("the call was not prepared".into()))?;
        match &mut servers[route.server].connection {
            Ok(connection) => connection.call(&route.tool, input),
            Err(why) => Err(CallError::Failed(why.clone())),
        }
    }
}

impl Tools for Servers<'_> {
    fn prepare(&self, call: ToolCall) -> Result<(), String> {
        self.prepare_call(call.on_server()?, call.input)
    }

    fn call(&self, call: ToolCall) -> Result<Value, CallError> {
        self.make_call(call.on_server().map_err(CallError::Failed)?, call.input).map(Value::String)
    }
}
