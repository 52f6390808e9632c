// Gives the sheets and views of `secondary_screens.ts`, which arrive after the first screen.
import { lateScreens } from "./late_screens.tsx";

export const { load: loadSecondaryScreens, screen: secondary } = lateScreens(() => import("./secondary_screens.ts"));
