"""The hypothesis lab: from a verdict down to the images behind it."""

import streamlit as st

from pages.widgets.hypotheses import files_tab, result_tabs, study_chooser, study_form, study_progress
from pages.widgets.shared.frame import page

TABS = {
    "Verdicts": result_tabs.verdicts,
    "The thesis's figures": result_tabs.thesis_figures,
    "Beyond the thesis": result_tabs.beyond,
    "Studies and files": files_tab.manage,
}

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    with page("Hypotheses"):
        with st.sidebar:
            shown = study_chooser.chooser()
            study_form.new_study()
        study_progress.progress(shown)
        for tab, draw in zip(
            st.tabs(list(TABS), key="tab", on_change="rerun", bind="query-params"), TABS.values(), strict=True
        ):
            if tab.open:
                with tab:
                    if shown.studies or draw is files_tab.manage:
                        draw(shown)
                    else:
                        st.info("Choose a study in the sidebar.")
