import streamlit as st

from pages.widgets.shared.classroom import is_classroom
from pages.widgets.shared.launch import LAUNCH

# A spawned worker imports the script that was running when it started.
if __name__ == "__main__":
    # No Material icons here: the browser would fetch them from Google as the tab's icon.
    pages = [
        st.Page("pages/explore.py", title="Explore", default=True),
        st.Page("pages/guide.py", title="Guide"),
        st.Page("pages/compare.py", title="Compare"),
        st.Page("pages/hypotheses.py", title="Hypotheses"),
        st.Page("pages/triage.py", title="Triage"),
        st.Page("pages/train.py", title="Train"),
    ]
    st.session_state.routed = True
    chosen = st.navigation(pages, position="top")
    # Photos without a model are there to be trained on, so a new visitor starts on Train.
    is_new = "page" not in st.session_state and chosen.title == "Explore" and not st.query_params
    if is_new and LAUNCH.data and not LAUNCH.model and not is_classroom():
        st.switch_page(pages[-1])
    chosen.run()
