;;; org-agent-outdated.el --- Withdraw proposals whose entries have changed -*- lexical-binding: t -*-

;;; Commentary:

;; This file withdraws a waiting proposal when its entry changes, and restores
;; it when the entry is back.
;;
;; After a save, the kernel is asked which proposals no longer fit their
;; entries, and those are withdrawn.  After a change from outside, and at each
;; start, it is also asked about the withdrawn ones: git may have brought their
;; entries back.

;;; Code:

(require 'org-agent-core)
(require 'org-agent-feed)
(require 'org-agent-link)
(require 'org-agent-proposals)

(defvar org-agent-outdated--timer nil
  "The timer that will look for outdated proposals.")

(defvar org-agent-outdated--may-be-back nil
  "Non-nil if the entries of withdrawn proposals may have come back.")

(defvar org-agent-outdated--current nil
  "(COUNT . IDS): the proposals known to fit when that many changes were made.
COUNT is a value of `org-agent-feed-tree-changes', with the day.")

(defun org-agent-outdated--state ()
  "Return a value that differs after any change to a file, and on another day."
  (cons org-agent-feed-tree-changes (org-today)))

(defun org-agent-outdated--current ()
  "Return the ids of the proposals that no change can have outdated."
  (and (equal (car org-agent-outdated--current) (org-agent-outdated--state))
       (cdr org-agent-outdated--current)))

(defun org-agent-outdated--note-current (&rest proposals)
  "Note that PROPOSALS need no check until the next change to a file."
  (setq org-agent-outdated--current
        (cons (org-agent-outdated--state)
              (nconc (mapcar (lambda (proposal) (plist-get proposal :id)) proposals)
                     (org-agent-outdated--current)))))

(defun org-agent-outdated--settle (asked ids)
  "Withdraw the outdated proposals, and restore those whose entries are back.
ASKED are the withdrawn ones that were checked, and IDS the outdated ones."
  (let* ((outdated-p (lambda (proposal) (member (plist-get proposal :id) ids)))
         (gone (seq-filter (lambda (proposal)
                             (and (funcall outdated-p proposal)
                                  (not (member (plist-get proposal :id) org-agent-proposals-accepting))))
                           (org-agent-proposals)))
         (back (seq-filter (lambda (proposal)
                             (and (member proposal asked) (not (funcall outdated-p proposal))))
                           (and asked (org-agent-proposals t)))))
    (org-agent-proposals-withdraw gone)
    (org-agent-proposals-restore back)
    (dolist (proposal gone)
      (unless (member (org-agent-proposals-subject proposal) (mapcar #'org-agent-proposals-subject back))
        (org-agent-link-call 'settled (list :how "withdrawn" :proposal proposal))))))

(defun org-agent-outdated--ask ()
  "Ask the kernel about the proposals that a change may have affected."
  (let* ((current (org-agent-outdated--current))
         (waiting (seq-remove (lambda (proposal) (member (plist-get proposal :id) current))
                              (org-agent-proposals)))
         (withdrawn (and org-agent-outdated--may-be-back (org-agent-proposals t))))
    (setq org-agent-outdated--may-be-back nil)
    (when (or waiting withdrawn)
      (apply #'org-agent-outdated--note-current waiting)
      (org-agent-link-call
       'outdated (list :proposals (mapcar (lambda (proposal) (list :id (plist-get proposal :id)
                                                                   :plan (plist-get proposal :plan)))
                                          (append waiting withdrawn)))
       (apply-partially #'org-agent-outdated--settle withdrawn)
       (lambda (_) (setq org-agent-outdated--current nil))))))

(defun org-agent-outdated-check ()
  "Withdraw the proposals whose entries have changed, moved or gone."
  (setq org-agent-outdated--timer nil)
  (when (eq org-agent-link-state 'ready)
    (org-agent-guard "Looking for outdated proposals"
      (org-agent-feed-flush #'org-agent-outdated--ask))))

(defun org-agent-outdated--check-soon ()
  "Look for outdated proposals once the files have settled."
  (when org-agent-outdated--timer (cancel-timer org-agent-outdated--timer))
  (setq org-agent-outdated--timer (and (eq org-agent-link-state 'ready)
                                       (run-at-time 1 nil #'org-agent-outdated-check))))

(defun org-agent-outdated--check-all-soon ()
  "Look soon at the withdrawn proposals too."
  (setq org-agent-outdated--may-be-back t org-agent-outdated--current nil)
  (org-agent-outdated--check-soon))

(defun org-agent-outdated--check-after-undo (record)
  "If the undone plan in RECORD made a project, restore its entries' own proposals."
  (when (org-agent-proposals-members record) (org-agent-outdated--check-all-soon)))

(defun org-agent-outdated-setup ()
  "Start looking for outdated proposals."
  (add-hook 'org-agent-proposed-functions #'org-agent-outdated--note-current)
  (add-hook 'org-agent-feed-saved-hook #'org-agent-outdated--check-soon)
  (add-hook 'org-agent-undone-functions #'org-agent-outdated--check-after-undo)
  (add-hook 'org-agent-feed-outside-hook #'org-agent-outdated--check-all-soon)
  (add-hook 'org-agent-link-state-hook #'org-agent-outdated--check-all-soon))

(defun org-agent-outdated-teardown ()
  "Stop looking for outdated proposals."
  (remove-hook 'org-agent-proposed-functions #'org-agent-outdated--note-current)
  (remove-hook 'org-agent-feed-saved-hook #'org-agent-outdated--check-soon)
  (remove-hook 'org-agent-undone-functions #'org-agent-outdated--check-after-undo)
  (remove-hook 'org-agent-feed-outside-hook #'org-agent-outdated--check-all-soon)
  (remove-hook 'org-agent-link-state-hook #'org-agent-outdated--check-all-soon)
  (org-agent-outdated--check-soon))

(org-agent-register-setup #'org-agent-outdated-setup #'org-agent-outdated-teardown)

(provide 'org-agent-outdated)
;;; org-agent-outdated.el ends here
