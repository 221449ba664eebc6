import { join } from "node:path"
import { bundle } from "../tools/bundle.ts"

const here = import.meta.dirname

await bundle(join(here, "src/main.ts"), join(here, "../../dist/cli/custody.js"), "#!/usr/bin/env node\n")
