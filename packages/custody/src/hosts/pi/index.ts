// The extension for the pi coding agent. To supply its own modules, pi compiles each file that imports them. Only this
// file does, so the bundle's large shared chunks are loaded as they are.
import { createBashToolDefinition, getShellConfig, SettingsManager } from "@earendil-works/pi-coding-agent"
import { Input, Text } from "@earendil-works/pi-tui"
import { load } from "./extension.ts"
import type { Pi } from "./host.ts"

/** The extension, which pi finds through the `pi` key of `package.json`. It takes pi's `ExtensionAPI`. */
const extension = (pi: object): void =>
  load(pi as Pi, { createBashToolDefinition, getShellConfig, SettingsManager, Input, Text })

export default extension
