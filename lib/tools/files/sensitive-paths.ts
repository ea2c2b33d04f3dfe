// Each rule is tested on a path with forward slashes, in lower case, that starts with a slash.

/** Matches a file or folder of one of these names, and so all that is inside it. */
const named = (...names: string[]): RegExp => new RegExp(`/(${names.join("|")})(/|$)`);

/** Copies that editors and people make: `.env.bak`, `.npmrc~`, `#.env#`, `.env copy`. */
const withCopies = (names: string): string =>
  String.raw`[#.]?(${names})([~# ][^/]*|\.(bak|old|orig|save|backup|sw[op]))?`;

const TEMPLATE = /\/[^/]*\.(example|sample|template|dist)$/;

const CREDENTIALS = named(
  String.raw`\.(ssh|aws|azure|gnupg|kube|docker|password-store)|\.config/(gh|gcloud|rclone)|\.m2/settings\.xml`,
  String.raw`\.git/(.+/)?config(\.worktree)?`,
  // What `fileStore` and the cache on disk keep, which is every user's conversations.
  String.raw`llmethod-keys|[0-9a-f]{64}\.reply`,
  withCopies(
    [
      String.raw`\.env([._-][^/]*)?|[^/]+\.env|\.envrc|\.dev\.vars[^/]*`,
      String.raw`\.(npmrc|yarnrc\.yml|pypirc|netrc|pgpass|my\.cnf|s3cfg|htpasswd|git-credentials|vault-token|\w+_history)|_netrc`,
      String.raw`\.(boto|dockercfg|dockerconfigjson|flaskenv|databrickscfg|terraformrc)|(token|local\.settings|[^/]*firebase-adminsdk[^/]*)\.json|key(store)?\.properties`,
      String.raw`id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)?|kubeconfig|auth\.json|wp-config\.php`,
      String.raw`[^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars(\.json)?|tfstate)`,
      // Prose may have such a word anywhere in its name, as in trade-secrets.txt.
      String.raw`(secrets|credentials?|creds|passwords?|token|(api|secret|private)[_-]?keys?|(db|root|admin|mysql|postgres)[_-]password)\.(txt|csv)`,
      String.raw`([^/]+_(credentials|accesskeys)|accesskeys|rootkey)\.csv`,
      String.raw`([^/]*[._-])?(secrets?|credentials?|service[_-]?account)([._-][^/]*)?\.(json|ya?ml|toml|ini|xml|properties)`,
    ].join("|"),
  ),
);
/** A folder of this name is as often source code, so only a file counts, or a data file in that folder. */
const CREDENTIAL_FILE = new RegExp(
  [
    String.raw`/\.?(secrets?|credentials?)$|/\.secrets/|^/run/secrets/|^/proc/.*/environ$`,
    String.raw`/(secrets|credentials)/([^/]+/)?([^/.]+|[^/]+\.(txt|csv|json|ya?ml|toml|ini|conf))$`,
  ].join("|"),
);

/** These count even above the root, which may be `.git/hooks` itself. */
const EXECUTED_FOLDERS = named(String.raw`\.(git|hg|husky|githooks|github|ssh|vscode)`);

/** A hidden file or folder is nearly always another program's configuration, which can name code to run. */
const HIDDEN = /\/\./;
const INERT = /\/\.(\w*ignore|gitkeep|keep|editorconfig|nojekyll|env\.(example|sample|template))$/;

const EXECUTED = named(
  // Folders from which code is loaded, or started at login.
  "node_modules|site-packages|__pycache__|launch(agents|daemons)|autostart|cron\\.\\w+|crontabs?",
  // Git hooks, wherever core.hooksPath puts them, and the mark of a bare repository, whose config Git obeys.
  "(pre|post)-(commit|merge|merge-commit|push|rebase|checkout|rewrite|receive|update|applypatch)|(prepare-)?commit-msg|head$",
  // What package managers, build tools, test runners and CI run without being given its name.
  String.raw`(package|composer|deno|turbo|mcp|nodemon|vercel|(jest|babel)\.config)\.jsonc?|(package|pnpm-workspace)\.yaml`,
  String.raw`package-lock\.json|pnpm-lock\.yaml|yarn\.lock|binding\.gyp|(bunfig|netlify)\.toml|(flake|shell)\.nix|meson\.build`,
  String.raw`[^/]+\.(config|conf|workspace)\.[cm]?[jt]s|[^/]+\.(csproj|gemspec|code-workspace)|(gulp|grunt)file\.[cm]?[jt]s`,
  String.raw`(gnu)?makefile|(just|rake|gem|pod|vagrant|jenkins|proc|docker|container|brew)file|cmakelists\.txt|build\.rs|(cargo|mise)\.toml`,
  String.raw`(taskfile|lefthook|(docker-)?compose(\.override)?|azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild|buildspec)\.ya?ml`,
  String.raw`(setup|conftest|noxfile|sitecustomize|usercustomize)\.py|pyproject\.toml|(tox|pytest)\.ini|setup\.cfg|bin/activate|[^/]+\.pth`,
  String.raw`pom\.xml|gradlew|mvnw|[^/]+\.gradle(\.kts)?|directory\.build\.(props|targets)`,
  // Windows runs a program in the working folder in preference to one on the PATH.
  String.raw`[^/]+\.(bat|cmd|exe|dll|lnk|desktop)`,
  // What agents take as instructions.
  String.raw`(agents|claude|gemini)\.md|(agent|tool)\.gpt`,
);

/** Folds the spellings that some file system takes for one name: letter case, and on Windows `a.` and `a::$DATA`. */
function normalize(path: string): string {
  const names = path
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Cf}/gu, "")
    .split(/[\\/]/);
  const bare = names.map((name) => name.split(":")[0]!.replace(/(?<![. ])[. ]+$/, ""));
  return `/${bare.filter(Boolean).join("/")}`;
}

/** Whether a file is one in which credentials are usually kept. `path` is absolute. */
export function holdsCredentials(path: string): boolean {
  const normal = normalize(path);
  return (CREDENTIALS.test(normal) || CREDENTIAL_FILE.test(normal)) && !TEMPLATE.test(normal);
}

/** Whether another program may execute or obey a file merely because it is there. `route` is from the root. */
export function isExecuted(path: string, route: string): boolean {
  const normal = normalize(route);
  return (
    EXECUTED_FOLDERS.test(normalize(path)) || HIDDEN.test(normal.replace(INERT, "")) || EXECUTED.test(normal)
  );
}
