// Replaces the compiled extension with a bundle that has Effect inside, because `pi install` leaves out peers.
import { readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { bundle } from "../tools/bundle.ts"

const folder = join(import.meta.dirname, "../../dist/pi/src")

const kept = ["index.js", "index.d.ts"]
for (const name of readdirSync(folder)) if (!kept.includes(name)) rmSync(join(folder, name))

await bundle(join(import.meta.dirname, "src/extension.ts"), join(folder, "extension.js"))
