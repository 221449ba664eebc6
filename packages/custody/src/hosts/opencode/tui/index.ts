// The user's side of the OpenCode plugin. The host loads it into its TUI, along with `effect-custody/server`.
import type { Tui } from "./host.ts"

/** The TUI plugin. Only the host can run it, since the host supplies the modules that it draws with. */
const plugin: { readonly id: string; readonly setup: (context: never) => Promise<void> } = {
  id: "effect-custody",
  setup: async (tui: Tui) => (await import("./mount.ts")).mount(tui),
}

export default plugin
