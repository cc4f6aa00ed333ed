"""The hypothesis lab: from a verdict down to the images behind it."""

import streamlit as st

from pages.widgets.hypotheses import files_tab as study_files
from pages.widgets.hypotheses import result_tabs as exhibits
from pages.widgets.hypotheses import study_form as study_runs
from pages.widgets.shared import studies
from pages.widgets.shared.frame import page

TABS = {
    "Verdicts": exhibits.verdicts,
    "The thesis's figures": exhibits.thesis_figures,
    "Beyond the thesis": exhibits.beyond,
    "Studies and files": study_files.manage,
}

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Hypotheses"):
        with st.sidebar:
            shown = studies.chooser()
            study_runs.new_study()
        study_runs.progress(shown)
        for tab, draw in zip(
            st.tabs(list(TABS), key="tab", on_change="rerun", bind="query-params"), TABS.values(), strict=True
        ):
            if tab.open:
                with tab:
                    if shown.studies or draw is study_files.manage:
                        draw(shown)
                    else:
                        st.info("Choose a study in the sidebar.")
