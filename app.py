import streamlit as st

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
    st.navigation(pages, position="top").run()
