// Connects to the host, and draws the workbench.

import "#report/plots.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/session.css";
import "./styles/views.css";
import { render } from "preact";
import { connect } from "./host/connection";
import { Shell } from "./shell/Shell";

connect();
render(<Shell />, document.body);
