// The screens and sheets that are at least a tap away from the list and a conversation. The build puts them, and all
// that only they need, in a script of their own. Use them through `secondary.tsx`.
export { Archive } from "./archive.tsx";
export { BackgroundSheet } from "./background/background_sheet.tsx";
export { AddComputer } from "./computers/add_computer.tsx";
export { Details } from "./details.tsx";
export { ExportSheet } from "./export_sheet.tsx";
export { ForkSheet } from "./fork_sheet.tsx";
export { GoalSheet } from "./goal/goal_sheet.tsx";
export { SearchResults } from "./home/search_results.tsx";
export { ModelSheet } from "./modes/model_sheet.tsx";
export { PermissionSheet } from "./modes/permission_sheet.tsx";
export { NewSession } from "./new_session/new_session.tsx";
export { SessionView } from "./project/views.tsx";
export { Schedules } from "./schedules/schedules.tsx";
export { SettingsSheet } from "./settings.tsx";
