// `workerd test` calls the `test` handler, with the bindings in worker.capnp.
import { checks } from "./checks.js";

export default {
  async test(_controller: unknown, { CHECK, BASE_URL }: Record<string, string>) {
    console.log(JSON.stringify(await checks[CHECK](BASE_URL)));
  },
};
