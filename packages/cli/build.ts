// The MCP server is slow to load, so the CLI is bundled twice, and only `mcp` loads the one with it.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { bundle, withoutMcp } from "../tools/bundle.ts"

const [main, dist] = [join(import.meta.dirname, "src/main.ts"), join(import.meta.dirname, "../../dist/cli")]

await Promise.all([bundle(main, join(dist, "whole.js")), bundle(main, join(dist, "lean.js"), withoutMcp)])

const launcher = `#!/usr/bin/env node
await import(process.argv.some((arg) => arg === "mcp" || arg === "--wizard") ? "./whole.js" : "./lean.js")
`
writeFileSync(join(dist, "custody.js"), launcher, { mode: 0o755 })
