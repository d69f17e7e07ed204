// What goes into a dataset: files, past and under way.

import { may } from "../access.js";
import { importsCard } from "./imports.js";
import { uploadCard } from "./upload.js";

export const dataTab = (dataset, _, left) => [may("write") && uploadCard({ into: dataset, left }), importsCard(dataset)];
