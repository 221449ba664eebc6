// The MCP server and `effect/rpc` are slow to load, so the CLI is bundled four times, and a command loads the smallest
// bundle that has what it needs.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { bundle, without } from "../tools/bundle.ts"

const [main, dist] = [join(import.meta.dirname, "src/main.ts"), join(import.meta.dirname, "../../dist/cli")]

const [withoutMcp, withoutRemote] = [without(/mcp.src.index\.ts$/), without(/remote.src.cli\.ts$/)]

await Promise.all([
  bundle(main, join(dist, "whole.js")),
  bundle(main, join(dist, "mcp.js"), withoutRemote),
  bundle(main, join(dist, "remote.js"), withoutMcp),
  bundle(main, join(dist, "lean.js"), withoutMcp, withoutRemote),
])

// Compiling a bundle is a fifth of a start. The cache lies in the package, not in the shared temporary folder, so
// whoever could plant code in it could as well change the bundle. Where it cannot be written, Node goes without.
const launcher = `#!/usr/bin/env node
process.getBuiltinModule?.("node:module").enableCompileCache?.(import.meta.dirname + "/cache")
const end = process.argv.indexOf("--")
const has = (word) => process.argv.slice(2, end < 0 ? undefined : end).some((arg) => word.test(arg))
const [mcp, remote] = [has(/^mcp$/), has(/^(serve|ps|logs|attach|stop)$/)]
await import(has(/^--wizard$/) || (mcp && remote) ? "./whole.js" : mcp ? "./mcp.js" : remote ? "./remote.js" : "./lean.js")
`
writeFileSync(join(dist, "custody.js"), launcher, { mode: 0o755 })
