using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [(name = "worker.js", esModule = embed "bundled/worker.js")],
      # On this date, and with no flags, workerd has none of Node's modules or globals.
      compatibilityDate = "2024-09-01",
      bindings = [(name = "CHECK", fromEnvironment = "CHECK"), (name = "BASE_URL", fromEnvironment = "BASE_URL")],
      globalOutbound = "model",
    )),
    # The test gives this server's address with --external-addr. Every `fetch` of the worker goes there.
    (name = "model", external = (http = ())),
  ],
);
