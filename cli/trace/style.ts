export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --well: #f6f7f9; --rule: #e2e5ea; --ink: #1b2029; --faint: #626b7a;
  --run: #475569; --model: #5b4bdb; --tool: #0b7f6b; --mark: #a85d00; --bad: #c62f3e;
  --mono: 12.5px/1.5 ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111419; --card: #1a1e25; --well: #13161c; --rule: #2b313b; --ink: #e3e7ee; --faint: #98a2b3;
    --run: #a5b1c4; --model: #a59bff; --tool: #45c9b0; --mark: #f0ad4e; --bad: #ff7d88;
  }
}
* { box-sizing: border-box; }
body { max-width: 1400px; margin: 0 auto; padding: 24px 28px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; }
h1 { margin: 0; font-size: 20px; }
h1 small { margin-left: 8px; color: var(--faint); font-size: 14px; font-weight: 400; }
dl { display: flex; flex-wrap: wrap; gap: 8px 40px; margin: 16px 0 20px; }
dt { color: var(--faint); font-size: 12px; }
dd { margin: 0; font-size: 20px; font-weight: 600; }
section { margin-bottom: 16px; overflow: hidden; border: 1px solid var(--rule); border-radius: 8px; background: var(--card); }
summary { cursor: pointer; }
.heads, .row > summary, .case > summary { display: grid; grid-template-columns: minmax(0, 1fr) 104px 56px 23%;
  align-items: center; gap: 12px; padding: 6px 14px; }
.heads.cases, .case > summary { grid-template-columns: 58px 40px minmax(0, 4fr) minmax(0, 3fr) minmax(0, 3fr); }
.heads { color: var(--faint); font-size: 12px; }
.scale, .track { margin-left: 10px; }
.scale { display: flex; justify-content: space-between; }
.row, .case { border-top: 1px solid var(--rule); }
.row > summary:hover, .case > summary:hover { background: var(--well); }
.run { --tone: var(--run); } .model { --tone: var(--model); } .tool, .case { --tone: var(--tool); }
.mark { --tone: var(--mark); } .failed { --tone: var(--bad); }
.what { display: flex; align-items: center; gap: 8px; padding-left: calc(var(--depth) * 20px); }
.what::before { content: ""; flex: none; border: 4px solid transparent; border-left: 5px solid var(--faint); border-right: 0; }
.row[open] > summary .what::before { rotate: 90deg; }
summary bdi { overflow: hidden; font: var(--mono); text-overflow: ellipsis; white-space: nowrap; }
.case.failed > summary bdi { white-space: normal; overflow-wrap: anywhere; }
summary .name { flex: none; max-width: 50%; font-weight: 600; }
.model .name { color: var(--faint); font-weight: 400; }
.line { color: var(--faint); }
.line + .outcome { flex: none; max-width: 45%; }
.outcome::before { content: "→ "; color: var(--faint); }
.failed > summary .outcome, .failed > summary .got { color: var(--bad); }
.badge { flex: none; min-width: 50px; padding: 1px 6px; border-radius: 4px; color: var(--tone); font-size: 11px;
  font-weight: 600; text-align: center; background: color-mix(in srgb, var(--tone) 13%, transparent); }
.figure { color: var(--faint); font-size: 12px; font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap; }
.track { position: relative; height: 10px; border-radius: 3px; background: var(--well); }
.track i { position: absolute; inset: 0 auto 0 min(var(--from), 100% - 3px); width: max(3px, var(--lasted));
  border-radius: 3px; background: var(--tone); }
.body { padding: 2px 14px 10px calc(27px + var(--depth, 0) * 20px); }
.body p { margin: 4px 0 4px 84px; color: var(--faint); font-size: 12px; }
.body section { margin: 10px 0 4px; }
.field { display: grid; grid-template-columns: 76px minmax(0, 1fr); gap: 8px; margin: 4px 0; }
.field > b, .field summary { padding-top: 4px; color: var(--faint); font-size: 12px; font-weight: 400; }
.field img { max-width: 320px; max-height: 240px; }
pre { max-height: 420px; margin: 0; padding: 3px 10px; overflow: auto; border-left: 2px solid var(--rule);
  background: var(--well); font: var(--mono); white-space: pre-wrap; overflow-wrap: anywhere; }
.reply > pre { border-color: var(--tone); }
.bad > pre { border-color: var(--bad); }
.heads.pairs, .pair > summary { grid-template-columns: 58px minmax(0, 4fr) repeat(3, minmax(0, 2fr)); }
.pair.same { --tone: var(--faint); }
.pair > summary bdi { white-space: normal; overflow-wrap: anywhere; }
.wrong { color: var(--bad); }
.sides { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 16px; align-items: start; }
.sides .heads, .sides .row > summary { grid-template-columns: minmax(0, 1fr) auto auto; }
.sides .scale, .sides .track { display: none; }
h2 { margin: 8px 0; color: var(--faint); font-size: 12px; font-weight: 400; }
.table { max-height: 70vh; padding: 4px 14px 12px; overflow: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th { color: var(--faint); font-size: 12px; font-weight: 400; white-space: nowrap; }
th, td { padding: 3px 12px; text-align: right; }
.confusion th, .confusion td { min-width: 26px; padding: 2px 6px; }
.confusion thead th + th { text-align: left; writing-mode: vertical-rl; rotate: 180deg; }
.confusion td { border: 1px solid var(--rule); font-size: 12px; text-align: center; --tone: var(--tool);
  background: color-mix(in srgb, var(--tone) var(--share, 0%), transparent); }
.confusion td.confused { --tone: var(--bad); }
@media (max-width: 760px) {
  body { padding: 12px; }
  .heads, .row > summary { grid-template-columns: minmax(0, 1fr) auto auto; gap: 4px 12px; }
  .what, .track { grid-column: 1 / -1; }
  .heads:not(.cases) > :not(:first-child) { display: none; }
}
`;
