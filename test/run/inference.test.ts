import { join } from "node:path";
import { spawnSync } from "node:child_process";

test.each(["false", "true"])(
  "option callbacks are typed by their method (experimentalDecorators: %s)",
  (legacy) => {
    const flags =
      "--ignoreConfig --noEmit --strict --skipLibCheck --module node16 --target es2022 --lib es2023,esnext.disposable --types node".split(
        " ",
      );
    const args = [
      require.resolve("typescript/bin/tsc"),
      ...flags,
      "--experimentalDecorators",
      legacy,
      join(__dirname, "inference.ts"),
    ];
    expect(spawnSync(process.execPath, args, { encoding: "utf8" })).toMatchObject({ status: 0, stdout: "" });
  },
);
